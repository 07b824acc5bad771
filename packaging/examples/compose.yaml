# docker compose run --rm agent claude -p "Fix the failing test"
services:
  agent:
    image: my-agent
    user: "1000:1000" # the owner of the workspace
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges"]
    environment:
      - ANTHROPIC_API_KEY
    volumes:
      - .:/workspace
      # Without namespaces inbounds protects these only with --strict. Mounts keep writing fast.
      - ./.git:/workspace/.git
      - ./.git/hooks:/workspace/.git/hooks:ro
      - ./.git/config:/workspace/.git/config:ro
      - home:/home/agent
    tmpfs: [/tmp]

volumes:
  home:
