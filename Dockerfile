FROM golang:1.26.8-trixie AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN --mount=type=cache,target=/root/.cache/go-build \
    go build -trimpath -ldflags='-s -w' -o /out/sluice ./cmd/sluice && mkdir /out/state

# PostgreSQL's parser and SQLite are C, so the binary needs glibc.
FROM gcr.io/distroless/base-nossl-debian13:nonroot
COPY --from=build /out/sluice /usr/local/bin/sluice
COPY --from=build --chown=65532:65532 /out/state /var/lib/sluice
USER 65532:65532
ENV XDG_STATE_HOME=/var/lib SLUICE_LOG_FORMAT=json
WORKDIR /etc/sluice
EXPOSE 6432 6306 8432
HEALTHCHECK --interval=10s --timeout=10s --start-period=30s CMD ["sluice", "status", "--ready"]
ENTRYPOINT ["sluice"]
CMD ["serve"]
