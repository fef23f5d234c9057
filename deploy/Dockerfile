# From the repository's root: docker build -f deploy/Dockerfile -t cdrisk:0.3.0 .
FROM python:3.11-slim AS build
COPY . /source
RUN python -m venv /opt/cdrisk
RUN /opt/cdrisk/bin/pip install --no-cache-dir --constraint /source/constraints.txt /source
RUN install -m 755 /source/deploy/setup.sh /opt/cdrisk/bin/cdrisk-setup
# The models keep the modes of the checkout, which may be private to its owner.
RUN chmod -R a+rX /opt/cdrisk

FROM python:3.11-slim
# A new volume takes the owner of the folder that it is mounted on.
RUN useradd --uid 10001 --no-create-home cdrisk && install -d -o cdrisk -g cdrisk -m 750 /models /audit
COPY --from=build /opt/cdrisk /opt/cdrisk
ENV PATH=/opt/cdrisk/bin:$PATH
# A number, so that Kubernetes can tell that it is not root.
USER 10001
EXPOSE 2575 8000 9464
ENTRYPOINT ["cdrisk"]
CMD ["--help"]
