# The image that conf/kubernetes/ runs. Build the static binaries first:
#   scripts/build.sh && podman build -t localhost/podlease:VERSION .
# scripts/package.sh makes the same image with no container tool.
FROM scratch
ARG BINARIES=dist/bin
# podlease, podlease-agent and its other name podlease-sync, and in a release their notices and bills
# of materials.
COPY $BINARIES/podlease* LICENSE /
# For `kubectl exec POD -- podlease`.
ENV PATH=/
ENTRYPOINT ["/podlease"]
