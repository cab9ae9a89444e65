# A private, encrypted, versioned S3 bucket. Its name lands in the ConfigMap `uploads`.
#
# AWS deletes only an empty bucket. To keep it when the Stack goes, add `deletionPolicy: Retain`.
apiVersion: cloudformation.linki.space/v1alpha1
kind: Stack
metadata:
  name: uploads
  annotations:
    windlass.dev/substitute: disabled # every ${…} below is CloudFormation's
spec:
  parameters:
    KeepOldVersionsForDays: "30"
  outputsTo: {kind: ConfigMap, name: uploads}
  template: |
    AWSTemplateFormatVersion: "2010-09-09"
    Description: A private bucket that keeps old versions for a while
    Parameters:
      KeepOldVersionsForDays:
        Type: Number
        MinValue: 1
    Resources:
      Bucket:
        Type: AWS::S3::Bucket
        Properties:
          BucketEncryption:
            ServerSideEncryptionConfiguration:
              - ServerSideEncryptionByDefault: {SSEAlgorithm: AES256}
          PublicAccessBlockConfiguration:
            BlockPublicAcls: true
            BlockPublicPolicy: true
            IgnorePublicAcls: true
            RestrictPublicBuckets: true
          VersioningConfiguration: {Status: Enabled}
          LifecycleConfiguration:
            Rules:
              - Status: Enabled
                NoncurrentVersionExpiration:
                  NoncurrentDays: !Ref KeepOldVersionsForDays
                AbortIncompleteMultipartUpload: {DaysAfterInitiation: 7}
    Outputs:
      BucketName:
        Value: !Ref Bucket
      BucketArn:
        Value: !GetAtt Bucket.Arn
      BucketUrl:
        Value: !Sub s3://${Bucket}
