# Helm serves the tests as a YAML parser: this prints its value `yaml` as JSON.
apiVersion: v2
name: to-json
version: 0.0.0
