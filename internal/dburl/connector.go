package dburl

import (
	"database/sql/driver"
	"time"

	"github.com/go-sql-driver/mysql"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/sluice/sluice/policy/schema"
)

const connectTimeout = 10 * time.Second

// Connector connects through database/sql, for sluice's own fixed statements.
// It prepares nothing on the server.
func (u *URL) Connector() (driver.Connector, error) {
	if u.Engine == schema.Postgres {
		config := u.postgres.Copy()
		config.DefaultQueryExecMode = pgx.QueryExecModeExec
		config.RuntimeParams["client_encoding"] = "UTF8"
		if config.RuntimeParams["application_name"] == "" {
			config.RuntimeParams["application_name"] = "sluice catalog"
		}
		if config.ConnectTimeout == 0 {
			config.ConnectTimeout = connectTimeout
		}
		return stdlib.GetConnector(*config), nil
	}
	config := mysql.NewConfig()
	config.User, config.Passwd, config.DBName = u.User, u.Password, u.Database
	config.Net, config.Addr, config.Timeout = u.Network, u.Address, connectTimeout
	config.TLS, config.AllowFallbackToPlaintext = u.TLS, u.TLSOptional
	config.InterpolateParams = true
	config.Logger = &mysql.NopLogger{}
	return mysql.NewConnector(config)
}
