apiVersion: v2
name: reins
description: Runs shell commands for AI agents, under policy and human approval
type: application
version: 0.1.0
appVersion: dev
# For the preStop sleep, which needs no program in the image.
kubeVersion: ">=1.30.0-0"
