package demo

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"time"
)

const (
	customerCount = 1500
	orderCount    = 9000
	historyDays   = 730
)

var (
	tenants = []string{"Alder & Ash", "Brightwater Supply", "Copper Fox"}

	firstNames = strings.Fields(`Amara Anders Beatriz Callum Chiara Daniel Elif Emeka Farah Freya Gustav Hana Ingrid
		Isaac Jonas Kenji Laila Leon Lucia Malik Marta Mateo Mei Nadia Noah Omar Priya Rafael Rosa Sanna Sofia Tariq
		Thea Tomas Uma Viktor Wanjiru Yara Yusuf Zofia`)
	lastNames = strings.Fields(`Abbott Almeida Bakker Bianchi Brandt Castillo Chen Dubois Eriksen Fischer Garcia Haddad
		Horvat Ito Jansen Kaplan Kowalski Larsen Lindqvist Mensah Moreau Murphy Nakamura Novak Okafor Patel Petrov
		Quinn Rahman Rossi Santos Schmidt Silva Tanaka Usman Varga Walsh Weber Yilmaz Zhang Ziegler`)

	// These are in order of frequency; see skewed.
	countries = []string{
		"Germany", "United Kingdom", "France", "Netherlands", "United States", "Spain", "Sweden", "Italy", "Japan",
	}
	channels = []string{"web", "mobile", "store"}
	products = []struct {
		name, category string
		cents          int
	}{
		{"Stoneware mug", "Kitchen", 1400}, {"Beeswax candle", "Living", 1150}, {"Dotted notebook", "Office", 1290},
		{"Linen tea towel", "Kitchen", 950}, {"Herb seed kit", "Garden", 1690}, {"Steel water bottle", "Outdoor", 2800},
		{"Pour-over coffee set", "Kitchen", 4600}, {"Wool throw", "Living", 8900}, {"Terracotta planter", "Garden", 2200},
		{"Brass pen", "Office", 3400}, {"Cast-iron skillet", "Kitchen", 5400}, {"Canvas daypack", "Outdoor", 7900},
		{"Velvet cushion", "Living", 3200}, {"Pruning shears", "Garden", 2950}, {"Desk lamp", "Office", 6900},
		{"Chef's knife", "Kitchen", 9800}, {"Camping lantern", "Outdoor", 3900}, {"Glass vase", "Living", 2600},
		{"Watering can", "Garden", 3500}, {"Walnut monitor stand", "Office", 8400}, {"Picnic blanket", "Outdoor", 4900},
		{"Dutch oven", "Kitchen", 14900}, {"Jute rug", "Living", 17900}, {"Bird feeder", "Garden", 2400},
		{"Felt desk mat", "Office", 3800}, {"Cotton hammock", "Outdoor", 11500}, {"Oak side table", "Living", 21900},
		{"Raised bed", "Garden", 13900}, {"Task chair", "Office", 34900}, {"Two-person tent", "Outdoor", 28900},
	}
	jobs = []struct {
		title  string
		salary int
	}{
		{"Warehouse associate", 34000}, {"Support agent", 38000}, {"Buyer", 52000}, {"Engineer", 78000},
		{"Director", 110000},
	}
)

// table holds rows as text, in the order of the columns of schema.sql.tmpl.
type table struct {
	name string
	rows [][]string
}

func (t *table) add(row ...string) { t.rows = append(t.rows, row) }

// shop generates the same data each time, but for its dates, which end today.
type shop struct {
	*rand.Rand
	today time.Time
}

// generate returns the tables in an order that suits their foreign keys.
func generate(today time.Time) []*table {
	s := shop{rand.New(rand.NewPCG(1, 2)), today}
	tenantRows, productRows, salaries := &table{name: "tenants"}, &table{name: "products"}, &table{name: "salaries"}
	for i, name := range tenants {
		tenantRows.add(id(i), name)
	}
	for i, product := range products {
		productRows.add(id(i), product.name, product.category, money(product.cents))
	}
	for i := range 24 {
		job := jobs[s.skewed(len(jobs))]
		salaries.add(id(i), person(customerCount+i), job.title, strconv.Itoa(job.salary+500*s.IntN(20)))
	}
	orders, items := s.orders()
	return []*table{tenantRows, productRows, salaries, s.customers(), orders, items}
}

// customers sign up at an even pace, and go to the tenants in turn.
func (s shop) customers() *table {
	customers := &table{name: "customers"}
	for i := range customerCount {
		name := person(i)
		email := strings.ToLower(strings.ReplaceAll(name, " ", ".")) + "@example.com"
		card := fmt.Sprintf("0000 %04d %04d %04d", s.IntN(10000), s.IntN(10000), s.IntN(10000))
		customers.add(id(i), id(i%len(tenants)), name, email, card, countries[s.skewed(len(countries))],
			s.date(float64(i)/customerCount))
	}
	return customers
}

// orders grow more frequent with time, and come from customers who have signed up by then.
func (s shop) orders() (orders, items *table) {
	orders, items = &table{name: "orders"}, &table{name: "order_items"}
	for i := range orderCount {
		when := math.Pow(float64(i+1)/orderCount, 0.65)
		customer := s.IntN(int(when * customerCount))
		tenant := id(customer % len(tenants))
		total := 0
		for line := range 1 + s.skewed(4) {
			product, quantity := s.skewed(len(products)), 1+s.skewed(3)
			total += quantity * products[product].cents
			items.add(id(i), id(line), tenant, id(product), strconv.Itoa(quantity), money(products[product].cents))
		}
		status := "delivered"
		switch luck := s.IntN(100); {
		case luck < 4:
			status = "cancelled"
		case when > 0.996:
			status = "paid"
		case when > 0.99:
			status = "shipped"
		case luck < 9:
			status = "refunded"
		}
		orders.add(id(i), tenant, id(customer), s.date(when), channels[s.skewed(len(channels))], status, money(total))
	}
	return orders, items
}

// skewed picks a number below n, the lower ones more often.
func (s shop) skewed(n int) int { return min(s.IntN(n), s.IntN(n)) }

// date is the day at this fraction of the shop's history.
func (s shop) date(fraction float64) string {
	return s.today.AddDate(0, 0, int((fraction-1)*historyDays)).Format(time.DateOnly)
}

// person gives each number its own name, since the two lists' lengths share no factor.
func person(i int) string {
	return firstNames[i*7%len(firstNames)] + " " + lastNames[i*11%len(lastNames)]
}

func id(index int) string { return strconv.Itoa(index + 1) }

func money(cents int) string { return fmt.Sprintf("%d.%02d", cents/100, cents%100) }
