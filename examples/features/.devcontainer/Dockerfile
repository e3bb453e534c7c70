ARG BASE=localhost/workspaced/base

FROM ${BASE} AS common
COPY motd /etc/motd

FROM common AS dev
ENV STAGE=dev
