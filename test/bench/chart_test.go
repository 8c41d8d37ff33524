//go:build bench

package bench

import (
	"flag"
	"fmt"
	"html"
	"os"
	"strings"
)

var chartPath = flag.String("chart", "", "where to write an SVG of the comparisons with peers")

// bar is sluice's rate as a multiple of a peer's.
type bar struct {
	work        string
	ratio, goal float64
}

var bars []bar

func writeChart() error {
	const left, unit, line, top = 400, 100, 24, 44
	width, height := left+unit*4.6, top+line*len(bars)+8
	var svg strings.Builder
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %g %d" font-family="sans-serif" font-size="13">
<rect width="100%%" height="100%%" fill="#fff"/>
<text x="12" y="22" font-weight="bold">sluice against PgBouncer, or HAProxy for MySQL. The line is the peer; a tick is the goal.</text>
`, width, height)
	for i, b := range bars {
		y, length := top+line*i, unit*min(b.ratio, 4)
		fmt.Fprintf(&svg, `<text x="%d" y="%d" text-anchor="end">%s</text>`, left-8, y+13, html.EscapeString(b.work))
		fmt.Fprintf(&svg, `<rect x="%d" y="%d" width="%.0f" height="17" fill="#5bb5bf"/>`, left, y, length)
		if b.goal > 0 {
			fmt.Fprintf(&svg, `<rect x="%.0f" y="%d" width="2" height="17"/>`, left+unit*b.goal-1, y)
		}
		fmt.Fprintf(&svg, `<text x="%.0f" y="%d">%.2fx</text>`+"\n", left+max(length, unit*max(1, b.goal))+6, y+13, b.ratio)
	}
	fmt.Fprintf(&svg, `<path d="M%d %dV%d" stroke="#777"/>`+"\n</svg>\n", left+unit, top-8, height)
	return os.WriteFile(*chartPath, []byte(svg.String()), 0o644)
}
