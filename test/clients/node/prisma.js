import { PrismaMariaDb } from '@prisma/adapter-mariadb';
import { PrismaPg } from '@prisma/adapter-pg';
import { answer, awkwardQuestion, main, show } from './transcript.js';

/**
 * @param {string} url
 * @returns {Promise<import('./postgresql/index.js').PrismaClient>}
 */
async function connect(url) {
  const postgres = new URL(url).protocol === 'postgres:';
  const { PrismaClient } = await import(`./${postgres ? 'postgresql' : 'mysql'}/index.js`);
  const adapter = postgres ? new PrismaPg(url) : new PrismaMariaDb(`${url}?allowPublicKeyRetrieval=true`);
  return new PrismaClient({ adapter });
}

/** @param {string} url */
async function read(url) {
  const prisma = await connect(url);
  const orderBy = { id: 'asc' };
  show('products', [await prisma.products.findUnique({ where: { id: 3 } }), await prisma.products.count()]);
  const where = { OR: [{ name: { contains: "Baker's" } }, { id: { in: [2, 3] } }] };
  show('filtered', await prisma.products.findMany({ where, orderBy }));
  show('page', await prisma.products.findMany({ cursor: { id: 5 }, skip: 1, take: 2, orderBy }));
  const include = { orders: { orderBy, take: 2 }, _count: true };
  show('related', await prisma.customers.findMany({ where: { orders: { some: {} } }, include, orderBy, take: 3 }));
  show('grouped', await prisma.orders.groupBy({ by: ['status'], _sum: { total: true }, orderBy: { status: 'asc' } }));
  show('preview', await prisma.events.findMany({ take: 3 }));
  show('transaction', [await prisma.$transaction((tx) => tx.orders.count(), { isolationLevel: 'Serializable' })]);
  await prisma.$disconnect();
}

/** @param {string} url */
async function ask(url) {
  const prisma = await connect(url);
  answer(await prisma.$queryRaw`SELECT * FROM nl(${awkwardQuestion})`);
  await prisma.$disconnect();
}

await main({ read, ask });
