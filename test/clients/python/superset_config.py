SECRET_KEY = "a key for tests, which guards nothing"
WTF_CSRF_ENABLED = False
TALISMAN_ENABLED = False
RATELIMIT_ENABLED = False
