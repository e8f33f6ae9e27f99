"""How readings and alarms leave the monitor. Each output is imported only when it is asked for."""
