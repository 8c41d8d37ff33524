package demo

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	embeddedpostgres "github.com/fergusstrange/embedded-postgres"

	"github.com/sluice/sluice/internal/localdb"
	"github.com/sluice/sluice/policy/schema"
)

// mirrorVariable names a Maven repository to download from, in place of the library's own.
const mirrorVariable = "SLUICE_MAVEN_URL"

// fetchPostgres unpacks PostgreSQL into the folder. The download stays in the user's cache.
func fetchPostgres(ctx context.Context, folder string, progress io.Writer) (localdb.Programs, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		cache = folder
	}
	// The library can neither stop after unpacking nor run a server under root.
	// A data folder that cannot exist ends its Start at the right moment.
	config := embeddedpostgres.DefaultConfig().Port(0).Logger(io.Discard).
		CachePath(filepath.Join(cache, "sluice", "postgres")).
		RuntimePath(filepath.Join(folder, "postgres")).
		DataPath(filepath.Join(os.DevNull, "data"))
	if mirror := os.Getenv(mirrorVariable); mirror != "" {
		config = config.BinaryRepositoryURL(mirror)
	}
	ended := make(chan error, 1)
	go func() { ended <- embeddedpostgres.NewDatabase(config).Start() }()

	fmt.Fprint(progress, "PostgreSQL is not installed. Fetching it (downloaded only once) ")
	defer fmt.Fprintln(progress)
	for {
		select {
		case <-ctx.Done():
			return localdb.Programs{}, ctx.Err()
		case <-time.After(time.Second):
			fmt.Fprint(progress, ".")
		case cause := <-ended:
			bin := filepath.Join(folder, "postgres", "bin")
			if _, err := os.Stat(bin); err != nil {
				return localdb.Programs{}, fmt.Errorf("PostgreSQL could not be fetched: %w. Install it (apt install "+
					"postgresql, brew install postgresql), or name a Maven mirror in %s", cause, mirrorVariable)
			}
			if err := localdb.Share(folder); err != nil {
				return localdb.Programs{}, err
			}
			return localdb.Find(schema.Postgres, bin)
		}
	}
}
