description: Greets someone.
input_schema:
  type: object
  properties:
    who: {type: string, default: world, description: Whom to greet.}
# A script reads each parameter as $ARG_NAME. To skip the shell: command: [echo, "Hello, {{ who }}!"]
script: |
  echo "Hello, $ARG_WHO!"
