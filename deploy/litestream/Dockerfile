# After deploy/Dockerfile, in this folder: docker build -t scalstream-replica .
FROM scalstream
COPY --from=litestream/litestream:0.5.18 /usr/local/bin/litestream /usr/local/bin/
COPY litestream.yml /etc/litestream.yml
COPY --chmod=755 restore-state /usr/local/bin/
HEALTHCHECK NONE
ENTRYPOINT ["litestream"]
CMD ["replicate"]
