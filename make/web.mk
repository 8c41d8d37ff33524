WEB_TOOLS := test/web/node_modules
WEB_SOURCES := internal/console/static/*.js internal/console/static/*.css test/web/*.js

.PHONY: test-web

test-web: servers race-binary $(WEB_TOOLS) ## Test the console in Chromium, MCP from TypeScript's client, and the library
	@make/install.sh chromium=chromium
	$(WEB_TOOLS)/.bin/tsc --noEmit --allowJs --checkJs --strict --target es2024 --module es2022 internal/console/static/app.js
	$(WEB_TOOLS)/.bin/prettier --print-width 120 --check $(WEB_SOURCES)
	$(GO_TEST) -tags clients -run 'Chromium|TypeScript|AnotherModule' ./test/web

$(WEB_TOOLS): test/web/package.json
	@make/install.sh node=nodejs npm=npm
	cd test/web && npm install --no-package-lock --no-audit --no-fund
	@touch $@
