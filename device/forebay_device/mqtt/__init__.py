"""The MQTT client that the station, the host and the control room share."""
