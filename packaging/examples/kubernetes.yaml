apiVersion: batch/v1
kind: Job
metadata:
  name: agent
spec:
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: agent
          image: my-agent
          # Use args: `command` would replace the entrypoint, and start the agent unconfined.
          args: ["claude", "-p", "Fix the failing test"]
          env:
            - name: ANTHROPIC_API_KEY
              valueFrom:
                secretKeyRef: { name: agent, key: api-key }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: workspace, mountPath: /workspace }
            - { name: home, mountPath: /home/agent }
            - { name: tmp, mountPath: /tmp }
      volumes:
        - { name: workspace, persistentVolumeClaim: { claimName: workspace } }
        - { name: home, emptyDir: {} }
        - { name: tmp, emptyDir: {} }
