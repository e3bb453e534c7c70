install:
	install hello /usr/local/bin

.PHONY: install
