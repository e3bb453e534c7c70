FROM scratch
COPY busybox /bin/busybox
RUN ["/bin/busybox", "--install", "-s", "/bin"]
CMD ["httpd", "-f", "-p", "80", "-h", "/src/site"]
