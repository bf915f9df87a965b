"""Every MQTT message, as the types that both ends use."""
