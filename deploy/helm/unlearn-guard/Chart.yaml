apiVersion: v2
name: unlearn-guard
description: Guard replicas in front of a vLLM that only they can reach
type: application
version: 0.1.0
appVersion: "0.1.0"
