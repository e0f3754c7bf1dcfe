version: "2"
run:
  build-tags: [e2e, bench]
linters:
  default: standard # errcheck, govet, ineffassign, staticcheck, unused
  enable: [bodyclose, errorlint, gosec, lll, misspell, nilerr, unconvert]
  settings:
    lll: {line-length: 120, tab-width: 1}
    errcheck:
      # A failed close of something that was only read, or is being given up, changes nothing.
      exclude-functions:
        - (io.Closer).Close
        - (io.ReadCloser).Close
        - (net.Conn).Close
        - (net.Listener).Close
        - (*net.TCPConn).Close
        - (*net.conn).Close
        - (*crypto/tls.Conn).Close
        - (*os.File).Close
        - (*github.com/fsnotify/fsnotify.Watcher).Close
        - os.RemoveAll
  exclusions:
    rules:
      # A struct tag cannot be broken.
      - linters: [lll]
        source: 'help:"'
      # Tests read files, start programs and call URLs that they name themselves,
      # echo requests, and seed their randomness.
      - path: (_test\.go$|^test/|^bench/)
        linters: [gosec]
        text: "G(101|107|115|124|204|302|304|306|402|404|602|70[2-6]):"
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
