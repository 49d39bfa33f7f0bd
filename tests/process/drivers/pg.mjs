// node pg.mjs TEXT: give inbox.accept the envelope TEXT in each way that node-postgres can, in an
// inbox named for that way, and print each outcome.
import pg from 'pg';

const text = process.argv[2];
const client = new pg.Client({ connectionString: process.env.INBOX_DB });
const ways = [
    ['untyped', '$2', text],
    ['buffer', '$2', Buffer.from(text)],
    ['json', '$2::json', text],
    ['jsonb', '$2::jsonb', text],
    ['object', '$2', JSON.parse(text)],
    ['broken', '$2', text.slice(0, -1)],
];

await client.connect();
for (const [name, argument, value] of ways) {
    const query = { name, text: `SELECT inbox.accept($1, ${argument})`, values: [name, value] };
    const outcome = client.query(query).then(({ rows }) => rows[0].accept, ({ code }) => code);
    console.log(name, await outcome);
}
await client.end();
