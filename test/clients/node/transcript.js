// What the Node.js programs share: their arguments, and how they print.
import { inspect } from 'node:util';

export const plainQuestion = process.env.PLAIN_QUESTION;
export const awkwardQuestion = process.env.AWKWARD_QUESTION;

/**
 * Runs the task that the first argument names, on the URL in the second.
 * @param {Record<string, (url: string) => Promise<void>>} tasks
 */
export async function main(tasks) {
  await tasks[process.argv[2]](process.argv[3]);
}

/**
 * @param {string} label
 * @param {unknown[]} values
 */
export function show(label, values) {
  for (const value of values) {
    console.log(`${label}: ${inspect(value, { breakLength: Infinity, compact: true, depth: null })}`);
  }
}

/** @param {{id: number}[]} rows */
export function answer(rows) {
  for (const row of rows) {
    console.log(String(row.id));
  }
}
