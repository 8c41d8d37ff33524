import pymysql

# Superset imports mysqlclient, which needs a compiler, whichever driver the URL names.
pymysql.install_as_MySQLdb()

SECRET_KEY = "a key for tests, which guards nothing"
WTF_CSRF_ENABLED = False
TALISMAN_ENABLED = False
RATELIMIT_ENABLED = False
