"""The simulated world in real time, open to agents over MQTT."""
