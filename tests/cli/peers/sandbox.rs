//! The sandbox against real programs, and against system calls that bash cannot make.

use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram, UnixListener};

use crate::sandbox::{assert_stopped, attempt, workspace};
use crate::support::Running;
use crate::support::system::User;

fn python(code: &str) -> String {
    let prelude = "import ctypes, fcntl, os, resource, socket\nlibc = ctypes.CDLL(None, use_errno=True)\n\
                   def call(result):\n  if result < 0: raise OSError(os.strerror(ctypes.get_errno()))";
    format!("python3 - <<EOF\n{prelude}\n{code}\nEOF")
}

#[test]
#[ignore = "needs python3"]
fn unix_sockets_are_closed_even_with_the_network() {
    let scratch = workspace();
    let stream = scratch.path("stream");
    let datagram = scratch.path("datagram");
    let name = format!("tools-test-{}", std::process::id());
    let abstract_address = SocketAddr::from_abstract_name(&name).unwrap();
    let _listeners = (
        UnixListener::bind(&stream).unwrap(),
        UnixDatagram::bind(&datagram).unwrap(),
        UnixListener::bind_addr(&abstract_address).unwrap(),
    );
    scratch.set_mode("stream", 0o777);
    scratch.set_mode("datagram", 0o777);
    scratch.set_mode("..", 0o755);
    let attempts = [
        python(&format!(
            "socket.socket(socket.AF_UNIX).connect({stream:?})"
        )),
        python(&format!(
            "socket.socket(socket.AF_UNIX).connect(chr(0) + {name:?})"
        )),
        python(&format!(
            "socket.socketpair(type=socket.SOCK_DGRAM)[0].sendto(b'x', {datagram:?})"
        )),
    ];
    assert_stopped("{network: true}", &attempts.each_ref().map(String::as_str));
}

#[test]
#[ignore = "needs python3, and a kernel with io_uring enabled"]
fn calls_that_go_around_landlock_are_refused() {
    let attempts = [
        format!(
            "call(libc.syscall({}, 1, ctypes.create_string_buffer(120)))",
            libc::SYS_io_uring_setup
        ),
        "os.fchmod(os.open('in/file', os.O_RDONLY), 0o777)".into(),
        "os.utime(os.open('in/file', os.O_RDONLY), (0, 0))".into(),
        "os.chmod('../private/file', 0o777, dir_fd=os.open('out', os.O_RDONLY))".into(),
        "os.open('in/file', os.O_RDONLY | os.O_TRUNC)".into(),
        "os.setxattr('in/file', 'user.note', b'x')".into(),
        "resource.prlimit($PPID, resource.RLIMIT_CORE, (0, 0))".into(),
        "os.open('/proc/$PPID/maps', os.O_RDONLY)".into(),
        "id = libc.shmget(0, 4096, 0o600); call(id); libc.shmctl(id, 0, None)".into(),
    ];
    assert_stopped(
        "{read: [in, /proc], write: [out]}",
        &attempts
            .map(|code| python(&code))
            .each_ref()
            .map(String::as_str),
    );
}

#[test]
#[ignore = "needs python3 and root"]
fn root_cannot_trace_another_process_or_use_its_powers() {
    let scratch = workspace();
    let other = Running::start(scratch.program("sleep").arg("300"));
    let seize = python(&format!(
        "call(libc.ptrace({}, {}, None, None))",
        libc::PTRACE_SEIZE,
        other.pid()
    ));
    for script in [seize.as_str(), "mknod out/null c 1 3", "chown 1 out/file"] {
        attempt(&scratch, User::Current, Some("{write: [out]}"), script).exits(1);
        attempt(&scratch, User::Current, None, script).success();
    }
}

#[test]
#[ignore = "needs python3 and root"]
fn an_interactive_tool_cannot_type_into_the_terminal() {
    let scratch = workspace();
    let typing = format!(
        "interactive: true\ncommand: [python3, -c, 'import fcntl; fcntl.ioctl(0, {}, b\"@\")']",
        libc::TIOCSTI
    );
    scratch
        .tool("type", &typing)
        .in_terminal(&["run", "type"])
        .expect("@")
        .exits(0);
    scratch.tool("type", &format!("trust_level: sandboxed\n{typing}"));
    scratch
        .in_terminal(&["run", "type"])
        .expect("Operation not permitted")
        .exits(1);
}

#[test]
#[ignore = "needs git, tar and python3"]
fn git_tar_and_python_work_inside() {
    let git = "git -c user.name=a -c user.email=a@example.com -c init.defaultBranch=main";
    let code = python(
        "import asyncio, sqlite3, tempfile\nasyncio.run(asyncio.sleep(0))\nsqlite3.connect(tempfile.mktemp()).execute('CREATE TABLE t (n)')",
    );
    let script = format!(
        "cd; {git} init -q a; {git} -C a commit -q --allow-empty -m first; git clone -q a b; tar c b | tar x -C \"$TMPDIR\"; git -C \"$TMPDIR/b\" log --format=%s\n{code}"
    );
    for user in User::each() {
        attempt(&workspace(), user, Some("{}"), &script).prints("first\n");
    }
}

#[test]
#[ignore = "needs openssl, python3 and the system's certificates"]
fn name_lookup_and_tls_work_with_the_network() {
    let certificate = "cd; openssl req -x509 -newkey ed25519 -nodes -subj /CN=localhost -keyout key -out cert 2> /dev/null";
    let exchange = python(
        "import ssl, threading
server = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER); server.load_cert_chain('cert', 'key')
listener = server.wrap_socket(socket.create_server(('127.0.0.1', 0)), server_side=True)
threading.Thread(target=lambda: listener.accept()[0].send(b'over TLS'), daemon=True).start()
client = ssl.create_default_context(); assert client.get_ca_certs(); client.load_verify_locations('cert')
address = socket.getaddrinfo('localhost', listener.getsockname()[1], socket.AF_INET)[0][4]
print(client.wrap_socket(socket.create_connection(address), server_hostname='localhost').recv(99).decode())",
    );
    attempt(
        &workspace(),
        User::Ordinary,
        Some("{network: true}"),
        &format!("{certificate}\n{exchange}"),
    )
    .prints("over TLS\n");
}
