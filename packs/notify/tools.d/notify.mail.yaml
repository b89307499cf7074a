name: notify.mail
display_name: Notify by mail
description: Mails a message to your own address, through your SMTP server.
template_version: 2
tags: [notify]
risk: write-remote
requires: [python3]
requires_vars:
  mail_server: your SMTP server, such as smtps://me@mail.example.com or smtp://localhost
  mail_to: the address that gets the mail
optional_secrets: [MAIL_PASSWORD]
timeout: 2m
input_schema:
  type: object
  properties:
    message: {type: string, minLength: 1}
    title: {type: string, minLength: 1, default: tools}
  required: [message]
stdin: "{{ [vars.mail_server, vars.mail_from | default(vars.mail_to), vars.mail_to, title[:200], message | cut_to_bytes(1000000)] }}"
shell: [python3, -I, -X, utf8, -c]
script: |
  import json, os, smtplib, ssl, sys
  from email.message import EmailMessage
  from email.utils import formatdate, make_msgid
  from urllib.parse import unquote, urlsplit

  address, sender, recipient, title, text = json.load(sys.stdin)
  server = urlsplit(address)
  if server.scheme not in ("smtp", "smtps") or not server.hostname:
      sys.exit("vars.mail_server must start with smtp:// or smtps://")
  if server.password:
      sys.exit("take the password out of vars.mail_server, and put it in .env as MAIL_PASSWORD")
  mail = EmailMessage()
  mail["From"], mail["To"], mail["Subject"] = sender, recipient, " ".join(title.split())
  mail["Date"], mail["Message-ID"] = formatdate(localtime=True), make_msgid(domain=server.hostname)
  mail["Auto-Submitted"] = "auto-generated"
  mail.set_content(text, cte="quoted-printable")

  def connect(host: str) -> smtplib.SMTP:
      tls = ssl.create_default_context()
      if server.scheme == "smtps":
          return smtplib.SMTP_SSL(host, server.port or 465, context=tls)
      if host in ("localhost", "127.0.0.1", "::1"):
          return smtplib.SMTP(host, server.port or 25)
      session = smtplib.SMTP(host, server.port or 587)
      session.starttls(context=tls)
      return session

  try:
      with connect(server.hostname) as smtp:
          if server.username:
              smtp.login(unquote(server.username), os.environ["MAIL_PASSWORD"])
          smtp.send_message(mail)
  except OSError as error:
      sys.exit(f"cannot send mail through {server.hostname}: {error}")
  print("sent")
