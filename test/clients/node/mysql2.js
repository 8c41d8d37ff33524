import mysql from 'mysql2/promise';
import { answer, awkwardQuestion, main, plainQuestion, show } from './transcript.js';

/** @param {string} url */
async function read(url) {
  const pool = mysql.createPool({ uri: url, connectionLimit: 3, multipleStatements: true });
  for (const text of ['SELECT * FROM samples ORDER BY id', 'SELECT * FROM customers ORDER BY id LIMIT 3']) {
    for (const [rows, fields] of [await pool.query(text), await pool.execute(text)]) {
      show('rows', [...rows, ...fields.map((field) => [field.name, field.orgTable, field.columnType, field.flags])]);
    }
  }
  const lookups = Array.from({ length: 20 }, (_, i) => pool.execute('SELECT * FROM products WHERE id = ?', [i]));
  show('products', (await Promise.all(lookups)).flatMap(([rows]) => rows));
  const values = [new Date('2024-01-03'), Buffer.from('SKU-004'), null, true, '3'];
  const typed = `SELECT id FROM products
    WHERE updated_at < ? OR sku = ? OR name <=> ? OR is_deleted = ? ORDER BY id LIMIT ?`;
  show('typed', (await pool.execute(typed, values))[0]);
  show('several', (await pool.query('SELECT 1 AS one; SELECT 2 AS two'))[0]);
  show('error', [await pool.execute('SELECT nope FROM products').catch((error) => [error.errno, error.message])]);
  await pool.end();

  const connection = await mysql.createConnection({ uri: url, compress: true });
  for (const forget of [() => connection.reset(), () => connection.changeUser({})]) {
    await connection.query('SET @kept = 1');
    await connection.beginTransaction();
    await forget();
    await connection.ping();
    show('forgotten', (await connection.query('SELECT @kept, DATABASE()'))[0]);
  }
  await connection.end();
}

/** @param {string} url */
async function ask(url) {
  const connection = await mysql.createConnection(url);
  answer((await connection.execute(`/* nl: ${plainQuestion} */`))[0]);
  answer((await connection.execute('SELECT * FROM nl(?)', [awkwardQuestion]))[0]);
  await connection.end();
}

await main({ read, ask });
