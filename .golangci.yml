version: "2"
linters:
  enable: [bodyclose, copyloopvar, depguard, errorlint, gocritic, intrange, nilerr, revive, unconvert, unparam, usestdlibvars]
  exclusions:
    presets: [std-error-handling]
  settings:
    depguard:
      rules:
        proto:
          files: ["**/proto/**"]
          deny:
            - {pkg: github.com/reins/reins, desc: proto imports nothing of ours}
        only-the-gateway:
          files: ["!**/gateway/**", "!**/deploy/**/*_test.go", "!**/deploy/bench/audit.go"]
          deny:
            - {pkg: github.com/reins/reins/gateway, desc: the roles never import each other}
        only-the-host:
          files: ["!**/nodehost/**", "!**/deploy/**/*_test.go", "!**/deploy/bench/nodes.go"]
          deny:
            - {pkg: github.com/reins/reins/nodehost, desc: the roles never import each other}
        only-the-approver:
          files: ["!**/approver/**", "!**/deploy/**/*_test.go"]
          deny:
            - {pkg: github.com/reins/reins/approver, desc: the roles never import each other}
        only-deploy:
          files: ["!**/deploy/**"]
          deny:
            - {pkg: github.com/reins/reins/deploy, desc: deploy drives the programs and is part of none}
        no-kubernetes:
          files: ["**/nodehost/**", "**/services/**", "!**/services/kube/**"]
          deny:
            - {pkg: github.com/reins/reins/services/kube, desc: hosts and the CLI link no Kubernetes client}
        no-database:
          files: ["**/nodehost/**", "**/services/**", "!**/services/store/**", "!**/services/servermetrics/**"]
          deny:
            - {pkg: github.com/reins/reins/services/store, desc: hosts and the CLI link no database}
            - {pkg: database/sql, desc: hosts and the CLI link no database}
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/reins/reins]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
