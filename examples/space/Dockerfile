# The package needs Python 3.11 or newer, and a Space's own is 3.10.
FROM python:3.11-slim
COPY *.whl /wheels/
RUN pip install --no-cache-dir "$(ls /wheels/*.whl)[serve,heic]"
RUN useradd --create-home --uid 1000 user
USER user
# The Hub decides who may open a Space, and shows it in a frame of huggingface.co.
CMD exec prompt-caption demo --model "${PROMPT_CAPTION_MODEL:-default}" --host 0.0.0.0 --port 7860 \
    --no-token --allow-host "${SPACE_HOST:-localhost}" --allow-host huggingface.co
