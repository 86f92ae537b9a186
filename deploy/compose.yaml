# docker compose up --scale agent=20, then open http://localhost:7080
# SCENARIO picks the world, and DASHBOARD_PORT the port.

x-confined: &confined
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: on-failure

x-rat-agent: &rat-agent
  <<: *confined
  user: "10001:10001"
  tmpfs: [/tmp]

services:
  broker:
    <<: *confined
    image: eclipse-mosquitto:2.0
    user: "1883:1883"
    command: [mosquitto, -c, /mosquitto/config/mosquitto.conf]
    volumes:
      - ./testbed/mosquitto.conf:/mosquitto/config/mosquitto.conf:ro
      - ./mosquitto/rat-agent.acl:/mosquitto/config/rat-agent.acl:ro
    networks: [air]
    healthcheck:
      test: [CMD, mosquitto_sub, -h, 127.0.0.1, -t, rat/load/+, -E, -W, "3"]
      interval: 5s

  controller:
    <<: *rat-agent
    build: {context: .., dockerfile: deploy/Dockerfile, target: controller}
    command:
      - rat-controller
      - serve
      - ${SCENARIO:-hetnet}
      - --config=/etc/rat-agent/config.toml
      - --listen=0.0.0.0:7080
      - --baseline=wifi-first
      - --baseline=max-sinr
    volumes:
      - ./testbed/controller.toml:/etc/rat-agent/config.toml:ro
    networks: [air, dashboard]
    ports:
      - "127.0.0.1:${DASHBOARD_PORT:-7080}:7080"
    depends_on:
      broker:
        condition: service_healthy
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as web; web.urlopen('http://127.0.0.1:7080/api/health')"]
      interval: 10s
      start_period: 30s

  agent:
    <<: *rat-agent
    build: {context: .., dockerfile: deploy/Dockerfile, target: agent}
    command: [rat-agent, run]
    volumes:
      - ./testbed/agent.toml:/etc/rat-agent/config.toml:ro
    networks: [air]
    depends_on:
      broker:
        condition: service_healthy
    healthcheck:
      test: [CMD, rat-agent, status]
      interval: 30s
      start_period: 60s

networks:
  air:
    internal: true
  # A port can be published only from a network that is not internal.
  dashboard: {}
