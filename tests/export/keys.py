"""WebDriver's codes for keys. They stand apart from `browser`, so that quick tests need no Selenium."""

LEFT, UP, RIGHT, DOWN, ENTER, TAB = "\ue012", "\ue013", "\ue014", "\ue015", "\ue006", "\ue004"
BACKSPACE, CONTROL = "\ue003", "\ue009"
