# The volume holds the pipeline binary, nightly.yaml, the models, their outputs and the state.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: convert-models
spec:
  schedule: "0 2 * * *"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 2
      # A broken model fails in the same way every time, so only a lost pod is tried again.
      podFailurePolicy:
        rules:
          - action: FailJob
            onExitCodes: {operator: In, values: [1, 2, 3]}
      template:
        spec:
          restartPolicy: Never
          containers:
            - name: pipeline
              image: debian:stable-slim
              command: [/models/bin/pipeline, run, /models/nightly.yaml, --state, /models/state, --log-format, json]
              volumeMounts:
                - {name: models, mountPath: /models}
          volumes:
            - name: models
              persistentVolumeClaim: {claimName: models}
