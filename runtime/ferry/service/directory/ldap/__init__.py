"""Reading an LDAP directory. Only `client` may be imported before one is asked: the rest loads ldap3."""
