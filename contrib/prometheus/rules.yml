# Example queries, as a Prometheus rule file. Each `expr` also works in a dashboard.
# Without --group-by cgroup, tasks have the label `name` in place of `cgroup`.
groups:
  - name: ratetop
    rules:
      # The five busiest services of each machine, in CPUs.
      - record: cgroup:ratetop_busy_cpus:top5
        expr: topk by (instance) (5, rate(ratetop_task_busy_seconds_total{row="task"}[5m]))

      - record: cgroup:ratetop_page_faults:rate5m
        expr: rate(ratetop_task_events_total{row="task",event="page-faults"}[5m])

      - record: cpu:ratetop_context_switches:rate5m
        expr: rate(ratetop_cpu_events_total{event="context-switches"}[5m])

      # Needs a PMU.
      - record: cgroup:ratetop_instructions_per_cycle:ratio5m
        expr: >
          rate(ratetop_task_events_total{row="task",event="instructions"}[5m])
          / ignoring (event) (rate(ratetop_task_events_total{row="task",event="cycles"}[5m]) > 0)

      # Needs --preset power.
      - record: instance:ratetop_package_watts:rate5m
        expr: rate(ratetop_event_joules_total{event="power/energy-pkg/"}[5m])

      - alert: ProcessStorm
        expr: rate(ratetop_spawns_total[5m]) > 500
        for: 10m
        annotations:
          summary: "{{ $labels.instance }} starts {{ $value | humanize }} processes a second"

      - alert: RatetopStale
        expr: time() - ratetop_update_timestamp_seconds > 120
        annotations:
          summary: "ratetop on {{ $labels.instance }} has stopped writing its metrics"
