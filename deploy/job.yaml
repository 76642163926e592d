# Runs a sharded import as an Indexed Job on Kubernetes 1.33 or later. docs/scale.md describes the
# steps before and after this Job.
apiVersion: batch/v1
kind: Job
metadata:
  name: hb2bt-import
spec:
  completionMode: Indexed
  # The shard count, which must equal N in --shard=I/N.
  completions: 1000
  parallelism: 40
  backoffLimitPerIndex: 4
  # A shard is retried only after its previous pod has terminated.
  podReplacementPolicy: Failed
  podFailurePolicy:
    rules:
      # An eviction does not count toward backoffLimitPerIndex.
      - action: Ignore
        onPodConditions:
          - type: DisruptionTarget
            status: "True"
      # Exit status 1 means that the shard finished and reported findings. A retry would report the
      # same findings.
      - action: FailIndex
        onExitCodes:
          operator: In
          values: [1]
  template:
    spec:
      restartPolicy: Never
      # The service account needs access to the bucket and to Bigtable, for example through Workload
      # Identity.
      serviceAccountName: hb2bt
      containers:
        - name: hb2bt
          image: registry.example.com/hb2bt:0.1.0
          # The `shard` arguments that `hb2bt prepare` printed, plus --shard.
          args:
            - import
            - --shard=$(SHARD)/1000
            - --snapshot=orders-final
            - --max-rate=25000000B/s
            - --state=gs://backups/state
            - --as-of=1700000000000
            - --report=gs://backups/state/reports/import-6d1f0c9b27e4-1700000000000-1000/
            - gs://backups/hbase
            - bigtable://my-project/my-instance
          env:
            - name: SHARD
              valueFrom:
                fieldRef:
                  fieldPath: metadata.annotations['batch.kubernetes.io/job-completion-index']
          resources:
            requests:
              cpu: "1"
              memory: 512Mi
            limits:
              memory: 512Mi
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
