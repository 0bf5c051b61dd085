# Prometheus alert rules, for scrape jobs with "reins" in their name.
groups:
  - name: reins
    rules:
      - alert: ReinsTargetDown
        expr: up{job=~".*reins.*"} == 0
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} does not answer scrapes."}
      - alert: ReinsDatabaseDown
        expr: reins_database_up{job=~".*reins.*"} == 0
        for: 1m
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.instance }} can't reach its database, so new commands get 503."}
      - alert: ReinsDatabaseWritesFail
        expr: increase(reins_database_write_failures_total{job=~".*reins.*"}[5m]) > 0
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.instance }} can't write to its database. Is the disk full?"}
      - alert: ReinsDatabaseSlow
        expr: histogram_quantile(0.99, rate(reins_database_write_seconds_bucket{job=~".*reins.*"}[5m])) > 0.5
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "Writes on {{ $labels.instance }} are slow, and every command waits for two."}
      - alert: ReinsNoActiveApprover
        expr: max by (job) (reins_approver_active{job=~".*reins.*"}) == 0
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "Every approver is a standby, so nobody can be asked."}
      - alert: ReinsRunsLost
        expr: sum by (job, host) (increase(reins_runs_total{job=~".*reins.*", outcome="lost"}[10m])) > 0
        labels: {severity: warning}
        annotations: {summary: "Runs on a {{ $labels.host }} host were lost. `reins audit` names them."}
      - alert: ReinsCommandsUnavailable
        expr: sum by (job) (rate(reins_refusals_total{job=~".*reins.*", reason=~"unavailable|internal"}[5m])) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "Commands are refused because a host, a sandbox or the database is away."}
      - alert: ReinsApprovalWaiting
        expr: reins_approval_oldest_seconds{job=~".*reins.*"} > 900
        labels: {severity: info}
        annotations: {summary: "A request has waited for a person for over 15 minutes."}
      - alert: ReinsChatFailing
        expr: reins_chat_problems{job=~".*reins.*"} > 0
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "Requests or answers don't pass a chat service. `reins status` says why."}
      - alert: ReinsAuditBacklog
        expr: reins_audit_backlog{job=~".*reins.*"} > 1000
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "Audit entries are piling up on {{ $labels.instance }}."}
      - alert: ReinsConfigBroken
        expr: reins_config_broken{job=~".*reins.*"} == 1
        for: 2m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.file }} on {{ $labels.instance }} is broken, so its changes are not in force."}
      - alert: ReinsCertificateExpiring
        expr: reins_certificate_expiry_timestamp_seconds{job=~".*reins.*", certificate!="grpc"} - time() < 14 * 86400
        for: 1h
        labels: {severity: warning}
        annotations: {summary: "The {{ $labels.certificate }} certificate of {{ $labels.instance }} expires within 14 days."}
      - alert: ReinsCertificateNotRenewed
        expr: reins_certificate_expiry_timestamp_seconds{job=~".*reins.*", certificate="grpc"} - time() < 2 * 86400
        for: 1h
        labels: {severity: critical}
        annotations: {summary: "The gRPC certificate of {{ $labels.instance }} expires within 2 days."}
      - alert: ReinsNodeUnlinked
        expr: reins_node_link_up{job=~".*reins.*"} == 0
        for: 2m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} has no link to its gateway."}
