"""The papers that go with a release to its security review."""
