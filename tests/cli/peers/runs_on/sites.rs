//! A real ssh server, container engine and Slurm cluster, each on loopback with settings in a scratch folder.

use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::{Value, json};

use crate::support::{Output, Scratch, wait_for};

pub struct Site {
    /// The servers are dropped before the folder that holds their settings.
    servers: Vec<Server>,
    pub scratch: Scratch,
    pub runs_on: Value,
    /// A site of the same kind that cannot be reached.
    pub nowhere: Value,
}

struct Server(Child);

impl Drop for Server {
    fn drop(&mut self) {
        let _ = kill(Pid::from_raw(self.0.id().cast_signed()), Signal::SIGTERM);
        let _ = self.0.wait();
    }
}

fn start(mut command: Command, arguments: &[&str]) -> Server {
    command
        .args(arguments)
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    Server(command.spawn().unwrap())
}

fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap()
        .port()
}

impl Site {
    pub fn wrap() -> Self {
        Self {
            servers: Vec::new(),
            scratch: Scratch::new(),
            runs_on: json!({"wrap": ["setsid", "--wait", "env", "-i", "PATH=/usr/bin:/bin"]}),
            nowhere: json!({"wrap": ["nice", "--no-such-flag"]}),
        }
    }

    /// Starts an ssh server. Its logins go through tcsh, whose quoting is least like that of sh, and greet on standard
    /// output.
    pub fn ssh() -> Self {
        let scratch = Scratch::new();
        let top = scratch.top().display();
        let port = free_port();
        let settings = format!(
            "ListenAddress 127.0.0.1:{port}\nHostKey {top}/host\nAuthorizedKeysFile {top}/user.pub\nPidFile none\n\
             StrictModes no\nUsePAM no\nPermitRootLogin yes\nPasswordAuthentication yes\nSetEnv HOME={top}\n\
             ForceCommand echo welcome; exec tcsh -f -c \"$SSH_ORIGINAL_COMMAND\"\n"
        );
        let config = format!(
            "Host stranger\nUserKnownHostsFile /dev/null\nHost *\nHostName 127.0.0.1\nPort {port}\n\
             IdentityFile {top}/user\nUserKnownHostsFile {top}/known\n"
        );
        scratch
            .write("../sshd", settings)
            .write("../config", config);
        let prepare = format!(
            "cd ..; mkdir -p /run/sshd; for key in host user; do ssh-keygen -q -t ed25519 -N '' -f $key; done
             echo \"[127.0.0.1]:{port} $(cat host.pub)\" > known"
        );
        scratch.shell(&prepare).success();
        let arguments = [
            "-D",
            "-f",
            &format!("{top}/sshd"),
            "-E",
            &format!("{top}/sshd.log"),
        ];
        let server = start(scratch.program("/usr/sbin/sshd"), &arguments);
        wait_for("sshd", || TcpStream::connect(("127.0.0.1", port)).ok());
        let options = json!(["-F", format!("{top}/config")]);
        Self {
            servers: vec![server],
            runs_on: json!({"ssh": "db1", "options": options}),
            nowhere: json!({"ssh": "stranger", "options": options}),
            scratch,
        }
    }

    pub fn container() -> Self {
        let mut scratch = Scratch::bare("a, \"b\": c");
        let top = scratch.top().display().to_string();
        let storage = format!(
            "[storage]\ndriver = 'vfs'\ngraphroot = '{top}/images'\nrunroot = '{top}/run'\n"
        );
        let engine = format!(
            "[engine]\nruntime = 'runc'\ncgroup_manager = 'cgroupfs'\nevents_logger = 'none'\ntmp_dir = '{top}/engine'\n"
        );
        scratch
            .write("../storage.conf", storage)
            .write("../containers.conf", engine);
        scratch
            .set("CONTAINERS_STORAGE_CONF", format!("{top}/storage.conf"))
            .set("CONTAINERS_CONF", format!("{top}/containers.conf"))
            .settings("container_engine: podman");
        let import = "cd ..; mkdir -p image/bin; cp /bin/busybox image/bin
            for name in $(busybox --list); do [ -e image/bin/$name ] || ln -s busybox image/bin/$name; done
            tar -cC image . | podman import --change 'ENTRYPOINT [\"false\"]' --change USER=7 - localhost/box";
        scratch.shell(import).success();
        let options = json!([
            "--pull=never",
            "--network=none",
            "--ulimit=nofile=1024",
            "--ulimit=nproc=1024"
        ]);
        Self {
            servers: Vec::new(),
            scratch,
            runs_on: json!({"container": "localhost/box", "options": options}),
            nowhere: json!({"container": "localhost/none", "options": options}),
        }
    }

    /// Starts a Slurm cluster of one node with one processor, so a second job waits.
    pub fn slurm() -> Self {
        let mut scratch = Scratch::new();
        let top = scratch.top().display().to_string();
        let settings = format!(
            "ClusterName=test\nSlurmctldHost=localhost(127.0.0.1)\nSlurmctldPort={}\nSlurmdPort={}\nSlurmUser=root\n\
             AuthInfo=socket={top}/munge\nProctrackType=proctrack/linuxproc\nTaskPlugin=task/none\nMailProg=/bin/true\n\
             StateSaveLocation={top}/state\nSlurmdSpoolDir={top}/spool\nSlurmctldPidFile={top}/ctld.pid\n\
             SlurmdPidFile={top}/d.pid\nSlurmctldLogFile={top}/ctld.log\nSlurmdLogFile={top}/d.log\nKillWait=2\n\
             SelectType=select/cons_tres\nSelectTypeParameters=CR_CPU\nSlurmdParameters=config_overrides\n\
             SchedulerParameters=sched_interval=1\n\
             NodeName=localhost NodeAddr=127.0.0.1 CPUs=1\nPartitionName=main Nodes=ALL State=UP\n",
            free_port(),
            free_port(),
        );
        scratch.write("../slurm.conf", settings);
        scratch.set("SLURM_CONF", format!("{top}/slurm.conf"));
        scratch
            .shell("cd ..; mkdir state spool; umask 77; head -c 128 /dev/urandom > key")
            .success();
        let munge = [
            "socket=TOP/munge",
            "key-file=TOP/key",
            "pid-file=TOP/m.pid",
            "seed-file=TOP/seed",
            "force",
            "foreground",
        ];
        let munge = munge.map(|flag| format!("--{}", flag.replace("TOP", &top)));
        let mut servers = vec![start(
            scratch.program("/usr/sbin/munged"),
            &munge.each_ref().map(String::as_str),
        )];
        wait_for("munged", || scratch.exists("../munge").then_some(()));
        servers.push(start(scratch.program("/usr/sbin/slurmctld"), &["-D"]));
        servers.push(start(
            scratch.program("/usr/sbin/slurmd"),
            &["-D", "-N", "localhost"],
        ));
        servers.reverse();
        wait_for("an idle node", || {
            let nodes = Output::of(scratch.program("sinfo").args(["--noheader", "--format=%t"]));
            (nodes.stdout == "idle\n").then_some(())
        });
        Self {
            servers,
            scratch,
            runs_on: json!({"slurm": "main"}),
            nowhere: json!({"slurm": "none"}),
        }
    }

    /// Stops the servers. The processes that already serve a client go on.
    pub fn stop_servers(&mut self) {
        self.servers.clear();
    }

    /// Defines a tool that runs `script` at this site, in the workspace.
    pub fn tool(&self, name: &str, script: &str, mut more: Value) -> &Scratch {
        let common = json!({"runs_on": self.runs_on, "cwd": self.scratch.root, "shell": ["sh", "-ec"], "script": script});
        for (key, value) in common.as_object().unwrap() {
            more.as_object_mut()
                .unwrap()
                .entry(key)
                .or_insert(value.clone());
        }
        self.scratch.tool(name, &more.to_string())
    }
}
