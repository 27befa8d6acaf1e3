FROM python:3.12-slim

COPY . /source
RUN pip install --no-cache-dir '/source[postgres]' \
    && useradd --create-home bookwheel \
    && install --directory --owner bookwheel /library /models

USER bookwheel
WORKDIR /home/bookwheel
ENV BOOKWHEEL_HOME=/library BOOKWHEEL_CACHE=/models/prepared HF_HOME=/models/downloaded
EXPOSE 8000
ENTRYPOINT ["bookwheel"]
CMD ["serve", "--host", "0.0.0.0"]
