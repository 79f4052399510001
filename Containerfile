# The image of a built .run file as a container. See docs/installing.md.
#   podman build -t ferry .          (with several files in images/: --build-arg RUN=NAME-VERSION-ARCH.run)
FROM scratch AS unpacked
ARG RUN=*.run
COPY images/busybox /bin/busybox
RUN ["/bin/busybox", "--install", "-s", "/bin"]
COPY images/${RUN} /media/
RUN set -- /media/*.run; \
    [ $# = 1 ] || { echo "images/ holds several .run files. Name one with --build-arg RUN=FILE." >&2; exit 1; }; \
    sh "$1" unpack /image \
    && printf '[service]\nhost = "0.0.0.0"\n' >/image/etc/ferry/site.toml \
    && echo 'ferry:x:10001:10001::/var/lib/ferry:/bin/false' >>/image/etc/passwd \
    && echo 'ferry:x:10001:' >>/image/etc/group \
    && mkdir -p /image/tmp && chmod 1777 /image/tmp \
    && chown 10001:10001 /image/var/lib/ferry /image/etc/ferry/skills

FROM scratch
COPY --from=unpacked /image/ /
ENV PATH=/usr/local/bin:/usr/bin:/bin LANG=C.UTF-8
USER 10001:10001
VOLUME /var/lib/ferry
EXPOSE 8600
HEALTHCHECK --interval=30s --timeout=10s --start-period=2m CMD ["ferry", "status"]
ENTRYPOINT ["ferry"]
CMD ["serve"]
