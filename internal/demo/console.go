package demo

import (
	"os/exec"
	"runtime"

	"github.com/sluice/sluice/internal/console"
	"github.com/sluice/sluice/internal/scratch"
)

// Console is what the console offers in the demo.
func Console() *console.Demo {
	offer := &console.Demo{Statements: []console.Choice{
		{Text: "SELECT * FROM customers ORDER BY id LIMIT 50", Shows: "Masks and tenant filters"},
		{Text: "SELECT * FROM salaries", Shows: "A table that analysts lack"},
		{Text: "DELETE FROM orders", Shows: "A write"},
		{Text: "SELECT avg(duration_ms) FROM events", Shows: "A huge scan"},
		{Text: "SELECT * FROM events WHERE id <= 10000", Shows: "10,000 rows, over an analyst's cap"},
		{Text: "SELECT sum(length(reverse(repeat(status, 999999)))) FROM orders", Shows: "A slow query"},
	}}
	for _, user := range Users {
		offer.Users = append(offer.Users, console.Choice{Text: user.Name, Shows: user.Sees})
	}
	return offer
}

// ConsoleURL opens the console without a login. A browser never sends the part after #.
func (d *Demo) ConsoleURL() string {
	return "http://" + scratch.Addr(d.HTTPPort) + "/#demo=" + d.Password
}

// OpenConsole asks the desktop to show the console.
func (d *Demo) OpenConsole() {
	opener := "xdg-open"
	if runtime.GOOS == "darwin" {
		opener = "open"
	}
	// Without a desktop there is still the address in the greeting.
	go func() { _ = exec.Command(opener, d.ConsoleURL()).Run() }()
}
