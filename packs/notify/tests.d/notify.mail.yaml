name: hands the message over as data
tool: notify.mail
input: {title: Disk, message: Full}
vars: {mail_server: "smtp://localhost", mail_to: me@mail.test, mail_from: tools@mail.test}
mocks: {notify.mail: {}}
expect:
  stdin: '["smtp://localhost","tools@mail.test","me@mail.test","Disk","Full"]'
