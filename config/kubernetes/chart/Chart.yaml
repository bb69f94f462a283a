apiVersion: v2
name: weir
description: An agent on each machine, and a mesh that keeps and searches what they send
version: 0.2.0
