package demo

import (
	"archive/zip"
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/localdb"
	"github.com/sluice/sluice/policy/schema"
)

// postgresJar has the layout of the published archive, with scripts that run the installed programs.
func postgresJar(t *testing.T) []byte {
	installed, err := localdb.Find(schema.Postgres, os.Getenv(localdb.BinVariable(schema.Postgres)))
	check(t, err)
	folder := t.TempDir()
	check(t, os.Mkdir(filepath.Join(folder, "bin"), 0o755))
	for _, name := range []string{"postgres", "initdb", "pg_ctl"} {
		path, err := installed.Tool(name)
		check(t, err)
		check(t, os.WriteFile(filepath.Join(folder, "bin", name), []byte("#!/bin/sh\nexec "+path+` "$@"`), 0o755))
	}
	var jar bytes.Buffer
	archive := zip.NewWriter(&jar)
	tar := exec.Command("tar", "-cJf-", "-C", folder, "bin")
	tar.Stdout, err = archive.Create("postgres.txz")
	check(t, err)
	check(t, tar.Run())
	check(t, archive.Close())
	return jar.Bytes()
}

func fetch(t *testing.T, repository http.HandlerFunc) (localdb.Programs, error) {
	mirror := httptest.NewServer(repository)
	defer mirror.Close()
	t.Setenv(mirrorVariable, mirror.URL)
	folder, err := localdb.NewFolder("sluice-test-")
	check(t, err)
	t.Cleanup(func() { check(t, folder.Close()) })
	return fetchPostgres(t.Context(), folder.Path, io.Discard)
}

func TestPostgresIsFetchedOnceAndRuns(t *testing.T) {
	jar := postgresJar(t)
	t.Setenv("HOME", t.TempDir())
	t.Setenv("XDG_CACHE_HOME", "")
	if _, err := fetch(t, http.NotFound); err == nil || !strings.Contains(err.Error(), "apt install postgresql") {
		t.Errorf("without a download: %v", err)
	}
	_, err := fetch(t, func(w http.ResponseWriter, r *http.Request) {
		if !strings.HasSuffix(r.URL.Path, ".jar") {
			w.WriteHeader(http.StatusNotFound)
		}
		w.Write(jar)
	})
	check(t, err)
	programs, err := fetch(t, http.NotFound)
	check(t, err)
	server, err := localdb.New(t.Context(), localdb.Options{Programs: programs, Password: secret()})
	check(t, err)
	defer server.Close()
	check(t, server.Start(t.Context()))
}
