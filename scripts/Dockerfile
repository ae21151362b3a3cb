# Built by scripts/build-image, which supplies the static binaries.
FROM scratch
COPY peer witness /usr/bin/
ENV PEER_DATA_DIR=/data
VOLUME /data
ENTRYPOINT ["peer"]
CMD ["up"]
