description: Greets someone.
params:
  who: world  # a default, or a schema such as {enum: [Ada, Alan], description: Whom to greet.}
# A script reads each parameter as $ARG_NAME. To skip the shell: command: [echo, "Hello, {{ who }}!"]
script: |
  echo "Hello, $ARG_WHO!"
