description: Counts the notes of a day.
params:
  date: {type: string, format: date, default: today, description: The day.}
# It runs on the journal. For a SQLite file of your own: database: data.db
query: |
  SELECT count(*) AS notes FROM notes WHERE date = :date
