package ask

import (
	"fmt"
	"io"
	"os"
	"time"

	"golang.org/x/term"
)

// showProgress counts the seconds on a terminal until stop, which erases them.
func showProgress(w io.Writer, doing string) (stop func()) {
	if file, ok := w.(*os.File); !ok || !term.IsTerminal(int(file.Fd())) {
		return func() {}
	}
	done, erased := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(erased)
		defer fmt.Fprint(w, "\r\x1b[K")
		for start := time.Now(); ; {
			select {
			case <-done:
				return
			case <-time.After(200 * time.Millisecond):
				fmt.Fprintf(w, "\r%s… %.0f s", doing, time.Since(start).Seconds())
			}
		}
	}()
	return func() {
		close(done)
		<-erased
	}
}
