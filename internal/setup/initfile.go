package setup

import (
	"crypto/rand"
	_ "embed"
	"io"
	"regexp"
	"strconv"
	"strings"
	"text/template"

	"github.com/sluice/sluice/internal/config"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/schema"
)

//go:embed sluice.yaml.tmpl
var fileText string

var fileTemplate = template.Must(template.New("sluice.yaml").Funcs(template.FuncMap{
	"name":  yamlText,
	"value": func(text string) string { return yamlText(strings.ReplaceAll(text, "${", "$${")) },
}).Parse(fileText))

var plainText = regexp.MustCompile(`^[A-Za-z_][\w.]*$`)

// yamlText quotes where it must. Each of Go's escapes is also YAML's.
func yamlText(text string) string {
	if plainText.MatchString(text) && !strings.EqualFold(text, "null") {
		return text
	}
	return strconv.Quote(text)
}

// firstFile is the configuration that Init writes.
type firstFile struct {
	Engine                               schema.Engine
	Database, URL, Share                 string
	MaskKey, AnalystPassword, BIPassword string
	Tables                               map[string]policy.TableRules
}

func newFirstFile(c *schema.Catalog, url, share string, rules policy.Rules) firstFile {
	return firstFile{
		Engine: c.Server.Engine, Database: c.Database, URL: url, Share: share, Tables: rules.Tables,
		MaskKey: rand.Text() + rand.Text(), AnalystPassword: rand.Text(), BIPassword: rand.Text(),
	}
}

// Port is the engine's default listener's.
func (f firstFile) Port() string {
	_, port, _ := strings.Cut(config.DefaultAddresses[string(f.Engine)], ":")
	return port
}

// client is a command that connects as the analyst.
func (f firstFile) client() string {
	database := f.Database
	if !plainText.MatchString(database) {
		database = "DATABASE"
	}
	if f.Engine == schema.MySQL {
		return "mysql --comments -h 127.0.0.1 -P " + f.Port() + " -u analyst -p " + database
	}
	return "psql -h 127.0.0.1 -p " + f.Port() + " -U analyst " + database
}

func (f firstFile) write(out io.Writer) error { return fileTemplate.Execute(out, f) }
