"""The engine's GPU back ends. Each is a part of its own, which the engine loads only once it has been tried."""
