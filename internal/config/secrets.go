package config

import (
	"crypto/sha256"
	"os"
)

// secrets holds a digest of each file that can rotate, by path. Contents are
// compared, since a secret manager may swap a link or keep a file's time.
type secrets map[string][sha256.Size]byte

// secret is resolve for a file that is about to be read, and that can rotate.
func (s *source) secret(path string) string {
	path = s.resolve(path)
	if _, seen := s.secrets[path]; !seen {
		text, _ := os.ReadFile(path) // Its reader reports the error.
		s.secrets[path] = sha256.Sum256(text)
	}
	return path
}

// Rotated reports whether a ${file:…}, the certificate or its key has changed
// since it was read. A missing or empty file is taken to be still on its way.
func (f *File) Rotated() bool {
	for path, digest := range f.secrets {
		if text, _ := os.ReadFile(path); len(text) > 0 && sha256.Sum256(text) != digest {
			return true
		}
	}
	return false
}
