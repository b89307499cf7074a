name: makes no database that is not there
tool: db.tables
input: {database: missing.db}
files: {}
run: [db.tables]
expect: {error: does not exist, files: {missing.db: null}}
