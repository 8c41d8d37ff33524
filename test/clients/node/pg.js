import pg from 'pg';
import Cursor from 'pg-cursor';
import { answer, awkwardQuestion, main, plainQuestion, show } from './transcript.js';

/** @param {string} url */
async function read(url) {
  const pool = new pg.Pool({ connectionString: url, max: 3, statement_timeout: 15000, application_name: 'report' });
  for (const text of ['SELECT * FROM samples ORDER BY id', 'SELECT * FROM customers ORDER BY id LIMIT 3']) {
    const { rows, fields, rowCount } = await pool.query(text);
    show('rows', [...rows, ...fields.map((field) => [field.name, field.dataTypeID]), rowCount]);
  }
  const named = { name: 'product', text: 'SELECT * FROM products WHERE id = $1' };
  const found = await Promise.all(Array.from({ length: 20 }, (_, i) => pool.query(named, [i])));
  show('products', found.flatMap((result) => result.rows));
  show('several', (await pool.query('SHOW application_name; SELECT 2 AS two')).map((result) => result.rows));
  show('error', [await pool.query('SELECT $1::int', ['x']).catch((error) => [error.code, error.message])]);
  const client = await pool.connect();
  const cursor = client.query(new Cursor('SELECT * FROM events WHERE id > $1 ORDER BY id', [5]));
  show('cursor', [...(await cursor.read(2)), ...(await cursor.read(2))]);
  await cursor.close();
  show('paged', [(await client.query({ text: 'SELECT id FROM products', rows: 7 })).rows.length]);
  client.release();
  await pool.end();
}

/** @param {string} url */
async function ask(url) {
  const pool = new pg.Pool({ connectionString: url });
  answer((await pool.query(`/* nl: ${plainQuestion} */`)).rows);
  answer((await pool.query('SELECT * FROM nl($1)', [awkwardQuestion])).rows);
  await pool.end();
}

await main({ read, ask });
