package api

import (
	_ "embed"
	"net/http"
	"sync"

	"go.yaml.in/yaml/v3"
)

//go:embed openapi.yaml
var openAPIText []byte

var openAPI = sync.OnceValues(func() (document map[string]any, err error) {
	err = yaml.Unmarshal(openAPIText, &document)
	return document, err
})

func serveOpenAPI(w http.ResponseWriter, r *http.Request) {
	document, err := openAPI()
	if err == nil {
		err = sendJSON(w, document)
	}
	if err != nil {
		fail(w, r, err)
	}
}
