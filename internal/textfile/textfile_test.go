package textfile

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestRead(t *testing.T) {
	for name, c := range map[string]struct{ raw, want, fault string }{
		"plain":          {raw: "a\né\n", want: "a\né\n"},
		"BOM and CRLF":   {raw: "\xef\xbb\xbfa\r\né\r\n", want: "a\né\n"},
		"CR":             {raw: "a\ré\r", want: "a\né\n"},
		"UTF-16 LE":      {raw: "\xff\xfea\x00\r\x00\n\x00\xe9\x00", want: "a\né"},
		"UTF-16 BE":      {raw: "\xfe\xff\x00a\x00\n\x00\xe9", want: "a\né"},
		"empty":          {},
		"Latin-1":        {raw: "a\n\xe9\n", fault: ":2: this line is not UTF-8"},
		"UTF-16, no BOM": {raw: "a\x00", fault: ":1: this line is not UTF-8"},
	} {
		t.Run(name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "file")
			if err := os.WriteFile(path, []byte(c.raw), 0o600); err != nil {
				t.Fatal(err)
			}
			got, err := Read(path)
			if got != c.want || (err == nil) != (c.fault == "") || err != nil && !strings.Contains(err.Error(), c.fault) {
				t.Errorf("got %q, %v; want %q, %q", got, err, c.want, c.fault)
			}
		})
	}
}
